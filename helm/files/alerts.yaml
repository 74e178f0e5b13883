# Prometheus rules. docs/runbook.md has an entry for each. A cluster is one namespace and job.
# A counter is first seen above 0, where increase() misses it: the rules on lost and dead records allow for that,
# but not for one that comes back unchanged after a gap in scraping.
groups:
  - name: tamp
    rules:
      - alert: TampNoLeader
        expr: |-
          max by (namespace, job) (last_over_time(tamp_build_info[1d]))
          unless max by (namespace, job) (tamp_leader) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No controller leads, so nothing is loaded or merged"
          runbook: docs/runbook.md#tampnoleader
      - alert: TampNoMinionForWork
        expr: |-
          max by (namespace, job, minion_tag) (tamp_demand_subtasks{state="dispatchable"}) > 0
          and max by (namespace, job, minion_tag) (tamp_minions_taking_work) == 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "Work waits, and no minion takes the tag {{ $labels.minion_tag }}"
          runbook: docs/runbook.md#tampnominionforwork
      - alert: TampTargetDown
        expr: max by (namespace, job, category) (tamp_health_unhealthy_targets) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "A target of the kind {{ $labels.category }} is down"
          runbook: docs/runbook.md#tamptargetdown
      - alert: TampWorkWaitsForSlots
        expr: max by (namespace, job, minion_tag) (tamp_demand_max_wait_seconds) > 900
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Work for {{ $labels.minion_tag }} has waited for a slot for over 15 minutes"
          runbook: docs/runbook.md#tampworkwaitsforslots
      - alert: TampSubtasksParked
        expr: max by (namespace, job, table, task_type) (tamp_subtasks_parked) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.task_type }} has failed for good on part of {{ $labels.table }}"
          runbook: docs/runbook.md#tampsubtasksparked
      - alert: TampTableQuarantined
        expr: max by (namespace, job, table) (tamp_table_quarantined) == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.table }} is quarantined for crashing minions, and takes no uploads"
          runbook: docs/runbook.md#tamptablequarantined
      - alert: TampPlanningFails
        expr: max by (namespace, job, table, task_type) (tamp_generation_failing) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.task_type }} cannot be planned for {{ $labels.table }}"
          runbook: docs/runbook.md#tampplanningfails
      - alert: TampMergeBehind
        expr: max by (namespace, job, table, task_type, level) (tamp_task_delay_buckets) > 7
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.table }} is over 7 buckets behind at the level {{ $labels.level }}"
          runbook: docs/runbook.md#tampmergebehind
      - alert: TampDeadRows
        expr: |-
          max by (namespace, job, table) (tamp_table_rows - tamp_table_live_rows > tamp_table_live_rows) > 1000000
        for: 12h
        labels: {severity: warning}
        annotations:
          summary: "Most stored rows of {{ $labels.table }} are superseded or deleted"
          runbook: docs/runbook.md#tampdeadrows
      - alert: TampStreamBehind
        expr: |-
          sum by (namespace, job, table) (tamp_stream_lag_offsets) > 1000000
          unless max by (namespace, job, table) (tamp_stream_consumption_paused) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.table }} is over a million offsets behind its topics"
          runbook: docs/runbook.md#tampstreambehind
      - alert: TampStreamHalted
        expr: max by (namespace, job, table, topic) (tamp_stream_halted_partitions) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.table }} has stopped reading part of {{ $labels.topic }}"
          runbook: docs/runbook.md#tampstreamhalted
      - alert: TampTopicUnreadable
        expr: |-
          max by (namespace, job, table, topic) (tamp_stream_topic_readable) == 0
          unless on (namespace, job) tamp_health_unhealthy_targets{category="BROKER"} > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.table }} cannot read {{ $labels.topic }}"
          runbook: docs/runbook.md#tamptopicunreadable
      - alert: TampRecordsLost
        expr: |-
          sum by (namespace, job, table, topic) (
            increase(tamp_stream_lost_offsets_total[1h]) > 0
            or tamp_stream_lost_offsets_total > 0 unless tamp_stream_lost_offsets_total offset 1h
              unless tamp_stream_lost_offsets_total == last_over_time(tamp_stream_lost_offsets_total[1d] offset 1h)
          )
        labels: {severity: critical}
        annotations:
          summary: "Kafka removed records of {{ $labels.topic }} before {{ $labels.table }} had read them"
          runbook: docs/runbook.md#tamprecordslost
      - alert: TampDeadLetters
        expr: |-
          sum by (namespace, job, table, topic) (
            increase(tamp_stream_dead_letters_total[1h]) > 0
            or tamp_stream_dead_letters_total > 0 unless tamp_stream_dead_letters_total offset 1h
              unless tamp_stream_dead_letters_total == last_over_time(tamp_stream_dead_letters_total[1d] offset 1h)
          )
        labels: {severity: warning}
        annotations:
          summary: "Records of {{ $labels.topic }} do not fit {{ $labels.table }}"
          runbook: docs/runbook.md#tampdeadletters
      - alert: TampReadersSeeOldData
        expr: max by (namespace, job, table) (tamp_publish_lag_seconds) > 300
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Delta readers have not seen the commits of {{ $labels.table }} for over 5 minutes"
          runbook: docs/runbook.md#tampreadersseeolddata
      - alert: TampKeyCountDrift
        expr: max by (namespace, job, table) (abs(tamp_key_count_drift)) > 0
        labels: {severity: warning}
        annotations:
          summary: "A recount found the key count of {{ $labels.table }} to be wrong"
          runbook: docs/runbook.md#tampkeycountdrift
      - alert: TampSweepFails
        expr: max by (namespace, job, table) (increase(tamp_sweep_failures_total[13h])) >= 2
        labels: {severity: warning}
        annotations:
          summary: "Files that {{ $labels.table }} no longer needs are not being deleted"
          runbook: docs/runbook.md#tampsweepfails
