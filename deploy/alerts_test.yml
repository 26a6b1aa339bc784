# Run with: promtool test rules alerts_test.yml
rule_files: [alerts.yml]

tests:
  - name: a dataset is stale once, however many daemons report it, and no longer when paused or removed
    interval: 1m
    input_series:
      - {series: 'rowmill_overdue_seconds{job="rowmill", instance="a", dataset="orders"}', values: 0+60x80 stale}
      - {series: 'rowmill_overdue_seconds{job="rowmill", instance="b", dataset="orders"}', values: 0+60x80 stale}
      - {series: 'rowmill_overdue_seconds{job="rowmill", instance="a", dataset="monthly"}', values: 0x90}
      - {series: 'rowmill_last_success_timestamp_seconds{job="rowmill", instance="a", dataset="monthly"}', values: -2000000x90}
    alert_rule_test:
      - {eval_time: 60m, alertname: RowmillDatasetStale}
      - eval_time: 70m
        alertname: RowmillDatasetStale
        exp_alerts:
          - exp_labels: {job: rowmill, dataset: orders, severity: warning}
            exp_annotations:
              summary: orders has not been refreshed for over an hour past its schedule
              description: See "rowmill batches orders".
      - {eval_time: 82m, alertname: RowmillDatasetStale}

  - name: a failure that lasts is an alert, and one that passes is not
    interval: 1m
    input_series:
      - {series: 'rowmill_dataset_failing{job="rowmill", instance="a", dataset="orders"}', values: 1x20 0}
      - {series: 'rowmill_dataset_failing{job="rowmill", instance="a", dataset="flaky"}', values: 1x10 0 1x10}
      - {series: 'rowmill_undelivered_batches{job="rowmill", instance="a", dataset="orders"}', values: 11+1x20}
      - {series: 'rowmill_undelivered_batches{job="rowmill", instance="a", dataset="busy"}', values: 1x20}
    alert_rule_test:
      - eval_time: 18m
        alertname: RowmillDatasetFailing
        exp_alerts:
          - exp_labels: {job: rowmill, dataset: orders, severity: warning}
            exp_annotations:
              summary: orders is failing
              description: '"rowmill status orders" shows the error.'
      - {eval_time: 22m, alertname: RowmillDatasetFailing}
      - eval_time: 18m
        alertname: RowmillDeliveryStuck
        exp_alerts:
          - exp_labels: {job: rowmill, dataset: orders, severity: warning}
            exp_annotations:
              summary: Batches of orders pile up undelivered
              description: The view rowmill.jobs holds the endpoint's last error.

  - name: a dataset that is late, incomplete or has rejects is an alert until it is ok or paused
    interval: 1m
    input_series:
      - {series: 'rowmill_dataset_health{job="rowmill", instance="a", dataset="orders", health="incomplete"}', values: 1x20 stale}
      - {series: 'rowmill_dataset_health{job="rowmill", instance="b", dataset="orders", health="incomplete"}', values: 1x20 stale}
      - {series: 'rowmill_dataset_health{job="rowmill", instance="a", dataset="fine", health="ok"}', values: 1x30}
      - {series: 'rowmill_dataset_health{job="rowmill", instance="a", dataset="resting", health="paused"}', values: 1x30}
    alert_rule_test:
      - eval_time: 18m
        alertname: RowmillDatasetUnhealthy
        exp_alerts:
          - exp_labels: {job: rowmill, dataset: orders, health: incomplete, severity: warning}
            exp_annotations:
              summary: The health of orders is incomplete
              description: '"rowmill status orders" says why, and what to do.'
      - {eval_time: 22m, alertname: RowmillDatasetUnhealthy}

  - name: a log that stays behind is one alert for its source, and one that catches up soon is none
    interval: 1m
    input_series:
      - {series: 'rowmill_follow_lag_seconds{job="rowmill", instance="a", source="shop"}', values: 0+60x15 0}
      - {series: 'rowmill_follow_lag_seconds{job="rowmill", instance="b", source="shop"}', values: 0+60x15 0}
      - {series: 'rowmill_follow_lag_seconds{job="rowmill", instance="a", source="bursty"}', values: 0x8 400x3 0x5}
    alert_rule_test:
      - {eval_time: 10m, alertname: RowmillFollowLagging}
      - eval_time: 12m
        alertname: RowmillFollowLagging
        exp_alerts:
          - exp_labels: {job: rowmill, source: shop, severity: warning}
            exp_annotations:
              summary: The tables that follow shop are 12m 0s behind it
              description: The view rowmill.logs holds the last error in reading its log.
      - {eval_time: 16m, alertname: RowmillFollowLagging}

  - name: a source that keeps 6 GiB of log is an alert, and one that keeps 4 GiB is not
    interval: 1m
    input_series:
      - {series: 'rowmill_follow_retained_bytes{job="rowmill", instance="a", source="shop"}', values: 6442450944x20 1000}
      - {series: 'rowmill_follow_retained_bytes{job="rowmill", instance="b", source="shop"}', values: 6442450944x20 1000}
      - {series: 'rowmill_follow_retained_bytes{job="rowmill", instance="a", source="busy"}', values: 4294967296x21}
    alert_rule_test:
      - {eval_time: 14m, alertname: RowmillFollowRetainsLog}
      - eval_time: 18m
        alertname: RowmillFollowRetainsLog
        exp_alerts:
          - exp_labels: {job: rowmill, source: shop, severity: warning}
            exp_annotations:
              summary: shop keeps 6GiB of log for rowmill
              description: If rowmill.logs shows little lag, look for a transaction that has long been open at the source.
      - {eval_time: 21m, alertname: RowmillFollowRetainsLog}

  - name: a slot that stays left over is an alert
    interval: 1m
    input_series:
      - {series: 'rowmill_follow_left_over{job="rowmill", instance="a", source="shop"}', values: 1x20}
      - {series: 'rowmill_follow_left_over{job="rowmill", instance="a", source="followed"}', values: 0x20}
    alert_rule_test:
      - {eval_time: 14m, alertname: RowmillFollowLeftSlot}
      - eval_time: 16m
        alertname: RowmillFollowLeftSlot
        exp_alerts:
          - exp_labels: {job: rowmill, source: shop, severity: warning}
            exp_annotations:
              summary: shop is no longer followed, but its replication slot could not be dropped
              description: '"rowmill status" prints the statement that drops it.'

  - name: a bad reload and a lost warehouse name their daemon
    interval: 1m
    input_series:
      - {series: 'rowmill_config_last_reload_successful{job="rowmill", instance="a"}', values: 1 0x10 1}
      - {series: 'rowmill_config_last_reload_successful{job="rowmill", instance="b"}', values: 1x12}
      - {series: 'rowmill_warehouse_up{job="rowmill", instance="a"}', values: 1x12}
      - {series: 'rowmill_warehouse_up{job="rowmill", instance="b"}', values: 0x12}
    alert_rule_test:
      - eval_time: 8m
        alertname: RowmillReloadFailed
        exp_alerts:
          - exp_labels: {job: rowmill, instance: a, severity: warning}
            exp_annotations:
              summary: a runs an older config than the one on disk
              description: '"rowmill check" lists the faults.'
      - {eval_time: 12m, alertname: RowmillReloadFailed}
      - eval_time: 8m
        alertname: RowmillWarehouseDown
        exp_alerts:
          - exp_labels: {job: rowmill, instance: b, severity: critical}
            exp_annotations:
              summary: b cannot read the warehouse
              description: Its /readyz gives the reason.

  - name: one daemon is enough for a warehouse, and none is an alert
    interval: 1m
    input_series:
      - {series: 'rowmill_build_info{job="rowmill", instance="a"}', values: 1x20 stale}
      - {series: 'up{job="rowmill", instance="a"}', values: 1x20 0x20}
      - {series: 'up{job="rowmill", instance="b"}', values: 0x40}
      - {series: 'up{job="rowmill-eu", instance="c"}', values: 1x10 0x30}
    alert_rule_test:
      - {eval_time: 10m, alertname: RowmillDown}
      - eval_time: 18m
        alertname: RowmillDown
        exp_alerts:
          - exp_labels: {job: rowmill-eu, severity: critical}
            exp_annotations: &down
              summary: No rowmill daemon answers
              description: Nothing is refreshed until one runs again.
      - eval_time: 30m
        alertname: RowmillDown
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: *down
