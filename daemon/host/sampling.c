#include "host/sampling.h"

#include "common/perf_data.h"

bool sampling_takes_software(uint64_t config) {
    return config <= PERF_COUNT_SW_DUMMY && config != PERF_COUNT_SW_CONTEXT_SWITCHES &&
           config != PERF_COUNT_SW_CPU_MIGRATIONS;
}

bool sampling_is_valid(const struct sampling *sampling) {
    const struct sample_format *format = &sampling->format;
    if (format->call_graph == CALL_GRAPH_DWARF &&
        (UNWIND_REGISTERS == 0 || format->stack_bytes > MOST_STACK_BYTES || format->stack_bytes % 8 != 0))
        return false;
    return format->frequency > 0 && format->frequency <= MOST_SAMPLE_HZ && format->call_graph < CALL_GRAPH_END &&
           sampling->n_cpus <= SAMPLE_CPUS_AT_ONCE;
}

void sampling_attr_init(struct perf_event_attr *ret, const struct sampling *sampling) {
    const struct attr *event = &sampling->event;
    const struct sample_format *format = &sampling->format;
    const bool tracks = sampling->tracks, dwarf = format->call_graph == CALL_GRAPH_DWARF;
    *ret = (struct perf_event_attr){
        .type = event->type,
        .size = PERF_DATA_ATTR_SIZE,
        .config = event->config,
        .config1 = event->config1,
        .config2 = event->config2,
        .precise_ip = event->precise_ip & 3,
        .freq = 1,
        .sample_freq = format->frequency,
        .sample_type =
            PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_PERIOD,
        .sample_id_all = 1,
        .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
        .disabled = 1,
        .inherit = !!(event->flags & ATTR_INHERIT),
        .enable_on_exec = !!(event->flags & ATTR_ENABLE_ON_EXEC),
        .exclude_guest = !!(event->flags & ATTR_EXCLUDE_GUEST),
        .exclude_kernel = 1,
        .exclude_hv = 1,
        /* An interrupt may arrive after the task has entered the kernel, whatever exclude_kernel says. */
        .exclude_callchain_kernel = 1,
        .exclude_callchain_user = dwarf,
        .mmap = tracks,
        .mmap2 = tracks,
        /* perf's unwinder looks for a file's tables by its first mapping, which is not executable. */
        .mmap_data = tracks && dwarf,
        .comm = tracks,
        .comm_exec = tracks,
        .task = tracks,
        .watermark = 1,
        .wakeup_watermark = format->wakeup_bytes,
    };
    if (format->call_graph != CALL_GRAPH_NONE)
        ret->sample_type |= PERF_SAMPLE_CALLCHAIN;
    if (dwarf) {
        ret->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
        ret->sample_regs_user = UNWIND_REGISTERS;
        ret->sample_stack_user = format->stack_bytes;
    }
}
