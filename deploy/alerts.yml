# Prometheus alert rules for rowmill. Every daemon of a warehouse reports the same about its datasets,
# so those alerts leave out the instance. Scrape each warehouse's daemons as a job of their own.
groups:
  - name: rowmill
    rules:
      # A dataset that is paused, disabled, removed or not scheduled has no such series.
      - alert: RowmillDatasetStale
        expr: max by (job, dataset) (rowmill_overdue_seconds) > 3600
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.dataset }} has not been refreshed for over an hour past its schedule"
          description: 'See "rowmill batches {{ $labels.dataset }}".'

      - alert: RowmillDatasetFailing
        expr: max by (job, dataset) (rowmill_dataset_failing) == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.dataset }} is failing"
          description: '"rowmill status {{ $labels.dataset }}" shows the error.'

      # Late covers stale_after, and so also the datasets that something else refreshes.
      - alert: RowmillDatasetUnhealthy
        expr: max by (job, dataset, health) (rowmill_dataset_health{health=~"late|incomplete|rejects"}) == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "The health of {{ $labels.dataset }} is {{ $labels.health }}"
          description: '"rowmill status {{ $labels.dataset }}" says why, and what to do.'

      - alert: RowmillDeliveryStuck
        expr: max by (job, dataset) (rowmill_undelivered_batches) > 10
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "Batches of {{ $labels.dataset }} pile up undelivered"
          description: "The view rowmill.jobs holds the endpoint's last error."

      # The lag also grows while a source cannot be reached, when the size of its log is not known.
      - alert: RowmillFollowLagging
        expr: max by (job, source) (rowmill_follow_lag_seconds) > 300
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "The tables that follow {{ $labels.source }} are {{ $value | humanizeDuration }} behind it"
          description: "The view rowmill.logs holds the last error in reading its log."

      # Keep this limit well below the source's max_slot_wal_keep_size, past which every table must be compared.
      - alert: RowmillFollowRetainsLog
        expr: max by (job, source) (rowmill_follow_retained_bytes) > 5 * 1024 ^ 3
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.source }} keeps {{ $value | humanize1024 }}B of log for rowmill"
          description: "If rowmill.logs shows little lag, look for a transaction that has long been open at the source."

      - alert: RowmillFollowLeftSlot
        expr: max by (job, source) (rowmill_follow_left_over) == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.source }} is no longer followed, but its replication slot could not be dropped"
          description: '"rowmill status" prints the statement that drops it.'

      - alert: RowmillReloadFailed
        expr: rowmill_config_last_reload_successful == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} runs an older config than the one on disk"
          description: '"rowmill check" lists the faults.'

      # While either of these two holds, the alerts about datasets cannot fire.
      - alert: RowmillWarehouseDown
        expr: rowmill_warehouse_up == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} cannot read the warehouse"
          description: "Its /readyz gives the reason."

      # The second half finds one warehouse's job down while another's is up.
      - alert: RowmillDown
        expr: absent(rowmill_build_info) or (max by (job) (up{job=~"rowmill.*"}) == 0 and on () rowmill_build_info)
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "No rowmill daemon answers"
          description: "Nothing is refreshed until one runs again."
