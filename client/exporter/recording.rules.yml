# Rates and ratios from perfcount-exporter's totals. Each is true of the last five minutes, or has no sample:
# rate() alone would be too low where a total has a new hole, began again from 0, or was not scraped at either end.
# A ratio also has no sample where its divisor did not rise.
# Choose one set before summing: jobs counts the work of system, cpu and services again.
groups:
  - name: perfcount-recording
    rules:
      # The events that got a hole. A scrape with last= does not say when, so there any hole counts.
      - record: event:perfcount_incomplete:5m
        expr: >-
          changes(perfcount_event_missing_seconds_total[5m]) > bool 0 == 1
          or max without (state) (perfcount_event_state{state="partial"}) unless perfcount_event_missing_seconds_total

      # The sets of which every cgroup was exported five minutes ago. A cgroup that has appeared since is then a new job,
      # and its whole total belongs to those minutes, also what it counted before its first scrape.
      - record: set:perfcount_all_cgroups_known:5m
        expr: perfcount_exporter_cgroups_left_out offset 5m + perfcount_set_denied offset 5m == bool 0 == 1

      - record: event:perfcount_events:rate5m
        expr: >-
          (
            rate(perfcount_events_total[5m])
            and perfcount_events_total and perfcount_events_total offset 5m
            or (perfcount_events_total{cgroup!=""} unless ignoring (nested) perfcount_events_total offset 5m) / (5 * 60)
            and on (job, instance, set) set:perfcount_all_cgroups_known:5m
          )
          unless resets(perfcount_events_total[5m]) > 0
          unless on (job, instance, set, event) event:perfcount_incomplete:5m

      - record: event:perfcount_seconds:rate5m
        expr: >-
          (
            rate(perfcount_event_seconds_total[5m])
            and perfcount_event_seconds_total and perfcount_event_seconds_total offset 5m
            or (perfcount_event_seconds_total{cgroup!=""} unless ignoring (nested) perfcount_event_seconds_total offset 5m) / (5 * 60)
            and on (job, instance, set) set:perfcount_all_cgroups_known:5m
          )
          unless resets(perfcount_event_seconds_total[5m]) > 0
          unless on (job, instance, set, event) event:perfcount_incomplete:5m

      - record: event:perfcount_watts:rate5m
        expr: >-
          rate(perfcount_event_joules_total[5m])
          and perfcount_event_joules_total and perfcount_event_joules_total offset 5m
          unless resets(perfcount_event_joules_total[5m]) > 0
          unless on (job, instance, set, event) event:perfcount_incomplete:5m

      - record: event:perfcount_bytes:rate5m
        expr: >-
          rate(perfcount_event_bytes_total[5m])
          and perfcount_event_bytes_total and perfcount_event_bytes_total offset 5m
          unless resets(perfcount_event_bytes_total[5m]) > 0
          unless on (job, instance, set, event) event:perfcount_incomplete:5m

      - record: event:perfcount_running:ratio_rate5m
        expr: >-
          rate(perfcount_event_running_seconds_total[5m])
          / (rate(perfcount_event_enabled_seconds_total[5m]) > 0)
          and perfcount_event_enabled_seconds_total

      # To sum these, choose one set and nested="".
      - record: cgroup:perfcount_cpus_utilized:rate5m
        expr: event:perfcount_seconds:rate5m{event="cpu-clock", cgroup!=""}

      # How many CPUs are online: over whole CPUs, cpu-clock also runs while they are idle.
      - record: instance:perfcount_cpus:rate5m
        expr: max by (instance) (sum by (job, instance) (event:perfcount_seconds:rate5m{set="system", event="cpu-clock"})) > 0

      # In jobs it does not. While that set is denied, its total is only of the exporter's own jobs.
      - record: instance:perfcount_cpus_busy:ratio_rate5m
        expr: >-
          max by (instance) (
            event:perfcount_seconds:rate5m{set="jobs", event="cpu-clock", cgroup=""}
            and ignoring (event) max_over_time(perfcount_set_denied[5m]) == 0
          ) / instance:perfcount_cpus:rate5m

      - record: set:perfcount_instructions_per_cycle:ratio_rate5m
        expr: >-
          event:perfcount_events:rate5m{event="instructions"}
          / ignoring (event) (event:perfcount_events:rate5m{event="cycles"} > 0)

      - record: set:perfcount_branch_misses:ratio_rate5m
        expr: >-
          event:perfcount_events:rate5m{event="branch-misses"}
          / ignoring (event) (event:perfcount_events:rate5m{event="branches"} > 0)

      - record: set:perfcount_cache_misses:ratio_rate5m
        expr: >-
          event:perfcount_events:rate5m{event="cache-misses"}
          / ignoring (event) (event:perfcount_events:rate5m{event="cache-references"} > 0)

      # Intel's top-down level 1: each of the four events over their sum. On a hybrid machine, of the large cores.
      - record: event:perfcount_topdown:ratio_rate5m
        expr: >-
          event:perfcount_events:rate5m{event=~"(cpu_core/)?topdown-(retiring|bad-spec|fe-bound|be-bound)/?"}
          / ignoring (event) group_left () (
            sum without (event) (
              event:perfcount_events:rate5m{event=~"(cpu_core/)?topdown-(retiring|bad-spec|fe-bound|be-bound)/?"}
            ) > 0
            and count without (event) (
              event:perfcount_events:rate5m{event=~"(cpu_core/)?topdown-(retiring|bad-spec|fe-bound|be-bound)/?"}
            ) == 4
          )
