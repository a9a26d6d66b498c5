#include "common/names/probe_name.h"

#include "common/memory.h"
#include "common/names/event_text.h"

#define SDT_CHARACTERS EVENT_TEXT_LETTERS "0123456789_-."

static size_t sdt_length(const char *text) {
    const size_t provider = strspn(text, SDT_CHARACTERS);
    const size_t name = text[provider] == ':' ? strspn(text + provider + 1, SDT_CHARACTERS) : 0;
    const size_t length = provider + 1 + name;
    /* With a glob or terms, it is a tracepoint that `perf probe` has made. */
    return name > 0 && strchr(":,{}" EVENT_TEXT_SPACE, text[length]) ? length : 0;
}

size_t probe_word_length(const char *text) {
    return text_after(text, "sdt_") ? sdt_length(text) : event_text_path_word_length(text);
}

void probe_words_collect(const char *text, size_t most, struct strings *words) {
    while (*text && words->count <= most) {
        text += strspn(text, EVENT_TEXT_SPACE);
        AUTO_FREE char *word = xstrndup(text, probe_word_length(text));
        if (*word && !strings_contain(words, word))
            strings_add(words, word);
        text += event_text_event_length(text);
        text += *text != '\0';
    }
}

/* Cuts what follows the last colon off TEXT. NULL if either side is empty. */
static char *cut_last(char *text) {
    char *colon = strrchr(text, ':');
    if (!colon || colon == text || !colon[1])
        return NULL;
    *colon = '\0';
    return colon + 1;
}

int probe_name_parse(const char *word, struct probe_name *ret, struct error *error) {
    const char *in_command = text_after(word, "sdt_");
    const bool is_function = text_after(word, "uprobe:");
    AUTO_FREE char *head = xstrdup(in_command ?: strchr(word, ':') + 1);
    if (is_function && strstr(head, "::"))
        return error_set(error, -EINVAL, "write a C++ or Rust function by its mangled name, as nm shows it");

    const char *name = cut_last(head);
    const char *provider = !name || is_function ? NULL : in_command ? head : cut_last(head);
    if (!name || (!is_function && !provider))
        return error_set(error, -EINVAL, "expected %s%s",
                         in_command    ? "sdt_PROVIDER:NAME"
                         : is_function ? "uprobe:PATH:FUNCTION"
                                       : "usdt:PATH:PROVIDER:NAME",
                         in_command ? "" : "; for a PATH with a comma or a brace, name a link to it");
    *ret = (struct probe_name){xstrdup(in_command ? "" : head), xstrdup_or_null(provider), xstrdup(name)};
    return 0;
}

void probe_name_done(struct probe_name *name) {
    free(name->path);
    free(name->provider);
    free(name->name);
}
