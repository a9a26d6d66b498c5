#include "events/vendor_names.h"

#include <ctype.h>
#include <fnmatch.h>

#include "common/memory.h"

struct renaming {
    const char *from, *to;
};

/* Intel names its fixed counters apart from the programmable events that count the same. */
static const struct renaming whole_names[] = {
    {"INST_RETIRED.ANY", "INST_RETIRED.ANY_P"},
    {"CPU_CLK_UNHALTED.THREAD", "CPU_CLK_UNHALTED.THREAD_P"},
    {"CPU_CLK_UNHALTED.CORE", "CPU_CLK_UNHALTED.CORE_P"},
    {"CPU_CLK_UNHALTED.REF_TSC", "UNHALTED_REFERENCE_CYCLES"},
};

static const struct renaming prefixes[] = {
    {"UNC_CHA_", "UNC_C_"},
    {"UNC_IIO_", "UNC_IO_"},
};

static const struct renaming boxes[] = {
    {"cbo", "cbox"},
    {"sbo", "sbox"},
    {"ubo", "ubox"},
};

static const struct {
    const char *cpuid, *core, *uncore;
} processors[] = {
    {"GenuineIntel-6-2A-*", "snb", "snb_unc_"},
    {"GenuineIntel-6-2D-*", "snb_ep", "snbep_unc_"},
    {"GenuineIntel-6-3A-*", "ivb", "ivb_unc_"},
    {"GenuineIntel-6-3E-*", "ivb_ep", "ivbep_unc_"},
    {"GenuineIntel-6-@(3C|45|46)-*", "hsw"},
    {"GenuineIntel-6-3F-*", "hsw_ep", "hswep_unc_"},
    {"GenuineIntel-6-@(3D|47)-*", "bdw"},
    {"GenuineIntel-6-@(4F|56)-*", "bdw_ep", "bdx_unc_"},
    {"GenuineIntel-6-@([4589]E|A[56])-*", "skl"},
    {"GenuineIntel-6-55-[0-4]", "skx", "skx_unc_"},
    {"GenuineIntel-6-55-*", "clx", "skx_unc_"},
    {"GenuineIntel-6-@(7[DE]|8[CD]|A7)-*", "icl"},
    {"GenuineIntel-6-6[AC]-*", "icx", "icx_unc_"},
    {"GenuineIntel-6-8F-*", "spr", "spr_unc_"},
    {"AuthenticAMD-23-?([12])?-*", "amd64_fam17h_zen1"},
    {"AuthenticAMD-23-*", "amd64_fam17h_zen2"},
    {"AuthenticAMD-25-?([245])?-*", "amd64_fam19h_zen3"},
    {"AuthenticAMD-25-*", "amd64_fam19h_zen4"},
};

/* Intel's third part, as in MEM_READ.PART0, is joined to the unit mask in libpfm4. */
static void add_with_joined_mask(const char *name, struct strings *spellings) {
    strings_add(spellings, name);
    const char *first = strchr(name, '.');
    if (!first || !strchr(first + 1, '.'))
        return;
    strings_add(spellings, name);
    for (char *dot = spellings->items[spellings->count - 1] + (first - name); (dot = strchr(dot + 1, '.'));)
        *dot = '_';
}

void vendor_spellings(const char *name, struct strings *spellings) {
    for (size_t i = 0; i < ARRAY_SIZE(whole_names); i++)
        if (strcasecmp(name, whole_names[i].from) == 0)
            strings_add(spellings, whole_names[i].to);

    add_with_joined_mask(name, spellings);
    for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++) {
        const size_t length = strlen(prefixes[i].from);
        if (strncasecmp(name, prefixes[i].from, length) != 0)
            continue;
        AUTO_FREE char *renamed = xasprintf("%s%s", prefixes[i].to, name + length);
        add_with_joined_mask(renamed, spellings);
    }
}

char *vendor_uncore_family(const char *table) {
    const char *mark = strstr(table, "_unc_");
    if (!mark)
        return NULL;

    AUTO_FREE char *box = xstrdup(mark + strlen("_unc_"));
    size_t length = strlen(box);
    while (length > 0 && isdigit((unsigned char)box[length - 1]))
        length--;
    if (box[length] != '\0' && !streq(box + length, "0"))
        return NULL;
    box[length] = '\0';

    for (size_t i = 0; i < ARRAY_SIZE(boxes); i++)
        if (streq(box, boxes[i].from))
            return xasprintf("uncore_%s", boxes[i].to);
    return xasprintf("uncore_%s", box);
}

bool vendor_table_fits(const char *table, const char *cpuid) {
    for (size_t i = 0; cpuid && i < ARRAY_SIZE(processors); i++)
        if (fnmatch(processors[i].cpuid, cpuid, FNM_EXTMATCH) == 0)
            return streq(table, processors[i].core) ||
                   (processors[i].uncore && text_after(table, processors[i].uncore));
    return false;
}
