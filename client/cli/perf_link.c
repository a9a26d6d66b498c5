#include "client/cli/perf_link.h"

#include "client/ui/output.h"
#include "common/text.h"

/* Tools choose their options by this number. It is that of the perf whose manual stat follows. */
#define PERF_VERSION_LINE "perf version 6.12.perfcount-" PERFCOUNT_VERSION "\n"

#define USAGE                                                                                                          \
    "Usage: perf stat|list|record [ARGUMENTS]\n\n"                                                                     \
    "This is perfcount under the name perf. See 'perf COMMAND --help' and perfcount-stat(1).\n"

bool called_as_perf(void) {
    return streq(program_invocation_short_name, "perf");
}

static bool is_one_of(const char *word, const char *const *words) {
    while (*words && !streq(*words, word))
        words++;
    return *words;
}

static int answer(const char *text, struct error *error) {
    AUTO(buffer_done) struct buffer out = {0};
    buffer_add_text(&out, text);
    return output_flush(&out, STDOUT_FILENO, error);
}

int perf_link_prepare(int *argc, char **argv, struct error *error) {
    static const char *const served[] = {"stat", "list", "record", NULL};

    /* Nothing here starts a pager. */
    while (*argc > 1 && streq(argv[1], "--no-pager"))
        memmove(argv + 1, argv + 2, (size_t)(--*argc) * sizeof(*argv));

    const char *word = *argc > 1 ? argv[1] : "help";
    if (is_one_of(word, (const char *const[]){"version", "--version", "-v", NULL}))
        return answer(PERF_VERSION_LINE, error);
    const bool help = is_one_of(word, (const char *const[]){"help", "--help", "-h", NULL});
    if (help && *argc <= 2)
        return answer(USAGE, error);
    if (is_one_of(help ? argv[2] : word, served))
        return 1;
    return error_set(error, -EINVAL, "this is perfcount, which serves stat, list and record; '%s' takes the real perf",
                     help ? argv[2] : word);
}
