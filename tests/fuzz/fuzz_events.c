/* Event text against a small hybrid machine. The first byte picks the options. */
#include "event_fuzzing.h"

static struct catalog *catalog;

static void set_up(void) {
    static const char *const files[][2] = {
        {"cpu_core/type", "4"},
        {"cpu_core/cpus", "0-1"},
        {"cpu_core/format/event", "config:0-7,32-35"},
        {"cpu_core/format/any", "config:21"},
        {"cpu_core/events/slots", "event=4"},
        {"cpu_atom/type", "10"},
        {"cpu_atom/cpus", "2-3"},
        {"uncore_imc_0/type", "20"},
        {"uncore_imc_0/cpumask", "0"},
        {"uncore_imc_0/format/chip", "config1:0-3"},
        {"uncore_imc_0/events/reads", "config=1,chip=?"},
        {"uncore_imc_1/type", "21"},
        {"uncore_imc_1/cpumask", "0"},
        {"kprobe/type", "6"},
        {"tracepoint/type", "2"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
        AUTO_FREE char *path = xasprintf(PMU_DIRECTORY "/%s", files[i][0]);
        fuzz_write(path, files[i][1], strlen(files[i][1]));
    }
    const char cpuinfo[] = "processor : 0\nvendor_id : GenuineIntel\ncpu family : 6\nmodel : 85\nstepping : 4\n";
    fuzz_write("/proc/cpuinfo", cpuinfo, strlen(cpuinfo));
    catalog = fuzz_catalog_new();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (!catalog)
        set_up();
    if (size == 0)
        return 0;

    const struct resolve_options options = {
        .lenient = data[0] & 1,
        .hide_tracepoints = data[0] & 2,
        .core_user_only = data[0] & 4,
        .filter = data[0] & 8 ? "pid == 1" : NULL,
        .max_events = 64,
    };
    AUTO_FREE char *text = xstrndup((const char *)data + 1, size - 1);
    fuzz_resolve(catalog, text, &options);
    return 0;
}
