/* Whatever json_scan.h takes for JSON, json-c does too, and reads the same from it. */
#include "client/lib/field.h"
#include "client/lib/json_scan.h"
#include "client/lib/reply_tree.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool holds) {
    if (!holds)
        abort();
}

static void check_members(const char *object) {
    JSON_SCAN_FOREACH(member, object) {
        AUTO(buffer_done) struct buffer key = {0};
        require(json_scan_string(member.key, &key));
        const bool has_nul = strlen(buffer_text(&key)) < key.length;
        require(json_scan_equals(member.key, key.data) != has_nul);
        require(has_nul || json_scan_find(object, key.data));

        uint64_t number;
        require(!json_scan_uint(member.value, &number) || number == strtoull(member.value, NULL, 10));
        check_members(member.value);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO_FREE char *text = xstrndup((const char *)data, size);
    const char *value = json_scan_check(text);
    if (!value)
        return 0;
    check_members(value);
    AUTO_JSON json_object *ours = reply_tree_new(value);

    /* json-c keeps a NUL inside a string, and mistakes some pairs of surrogates. */
    if (strstr(text, "\\u0000") || strcasestr(text, "\\ud"))
        return 0;
    json_tokener *tokener = json_tokener_new_ex(64);
    AUTO_JSON json_object *theirs = json_tokener_parse_ex(tokener, text, -1);
    json_tokener_free(tokener);
    require(json_object_equal(ours, theirs));
    return 0;
}
