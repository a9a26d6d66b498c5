# Alerts on the health of the counters, and three on what they count. They need recording.rules.yml.
groups:
  - name: perfcount-alerting
    rules:
      # For scrape jobs whose names begin with perfcount, as in perfcount-exporter(8).
      - alert: PerfcountExporterDown
        expr: up{job=~"perfcount.*"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped; see systemctl status perfcount-exporter.socket there."

      - alert: PerfcountDaemonDown
        expr: perfcount_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: perfcountd on {{ $labels.instance }} does not answer; see systemctl status perfcountd.

      # Sets that were never open to the exporter are no fault.
      - alert: PerfcountSetDenied
        expr: perfcount_set_denied == 1 and min_over_time(perfcount_set_denied[1d]) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Set {{ $labels.set }} on {{ $labels.instance }} no longer admits perfcount-exporter; see its Access=.

      - alert: PerfcountEventFailed
        expr: perfcount_event_state{state=~"failed|not_counted"} == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.event }} on {{ $labels.instance }} does not count; perfcount status says why."

      # While this lasts the event has no rates, so the alerts on what it counts cannot fire.
      - alert: PerfcountEventLosesTime
        expr: changes(perfcount_event_missing_seconds_total[5m]) > 0 and ignoring (state) perfcount_event_state{state="partial"}
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.event }} on {{ $labels.instance }} keeps getting holes; perfcount read {{ $labels.set }} says why."

      - alert: PerfcountJobsLeftOut
        expr: perfcount_exporter_cgroups_left_out > 0
        for: 30m
        labels: {severity: info}
        annotations:
          summary: "{{ $value }} cgroups on {{ $labels.instance }} have no series; raise perfcount-exporter's --max-cgroups."

      # A set with Share= runs for that part of the time by design: a tenth, for topdown. Treat sets of your own alike.
      # The set jobs has the counters of cpu, and would raise the same alert again.
      - alert: PerfcountCountersStarved
        expr: >
          event:perfcount_running:ratio_rate5m{set!~"topdown|jobs"} < 0.1
          or event:perfcount_running:ratio_rate5m{set="topdown"} < 0.01
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.event }} on {{ $labels.instance }} has a counter less than a tenth of its time."

      - alert: PerfcountBackendBound
        expr: event:perfcount_topdown:ratio_rate5m{event=~".*be-bound/?"} > 0.7
        for: 30m
        labels: {severity: info}
        annotations:
          summary: The cores of {{ $labels.instance }} mostly wait for memory or execution units.

      - alert: PerfcountMajorFaults
        expr: event:perfcount_events:rate5m{event="major-faults"} > 500
        for: 15m
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.instance }} keeps reading pages from disk, and may be short of memory."

      # The part other is no job, and a nested one would repeat the alert of the job that it lies in.
      - alert: PerfcountJobTakesMachine
        expr: >
          cgroup:perfcount_cpus_utilized:rate5m{set="jobs", cgroup!="other", nested=""}
          / on (instance) group_left () instance:perfcount_cpus:rate5m > 0.9
        for: 30m
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.cgroup }} uses {{ $value | humanizePercentage }} of the CPUs of {{ $labels.instance }}."
