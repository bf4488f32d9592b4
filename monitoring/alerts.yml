# Example alert rules for Prometheus. They expect the dashboard to be scraped as the job "pyca".
groups:
  - name: pyca
    rules:
      - alert: PycaNotWatched
        expr: up{job="pyca"} == 0 or absent(up{job="pyca"})
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Prometheus cannot read pyca's dashboard, so the other alerts are silent.
      - alert: PycaStopped
        expr: pyca_running == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: pyca is not running, so nothing trades.
      # An unhealthy daemon that keeps restarting must not start the ten minutes afresh each time.
      - alert: PycaUnhealthy
        expr: pyca_healthy == 0 and max_over_time(pyca_running[5m]) == 1
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: pyca is hung or cannot trade. `pyca health` says why.
      - alert: PycaLedgerUnreadable
        expr: pyca_ledger_readable == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: The dashboard cannot read pyca's ledger. `pyca doctor` says why.
      - alert: PycaNeedsYou
        expr: pyca_needs{kind!~"stopped|hung"} > 0
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: '{{ or $labels.rule "pyca" }} needs you ({{ $labels.kind }}). `pyca status` says what to do.'
      - alert: PycaReloadFailed
        expr: pyca_reload_failed == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: pyca refused your edit, and still trades the old plan. `pyca reload` says why.
      # Not "refused": asking after an order that was never placed is routine.
      - alert: PycaExchangeErrors
        expr: sum without (kind) (increase(pyca_exchange_errors_total{kind!="refused"}[30m])) > 20
        labels: { severity: warning }
        annotations:
          summary: More than 20 requests to the exchange failed in half an hour.
      # Set the days to a little more than the time between your buys.
      - alert: PycaNoRecentFill
        expr: >-
          pyca_rule_last_fill_age_seconds > 8 * 86400
          and ignoring (state) pyca_rule_state{state="active"} == 1
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.rule }} has not traded for over eight days."
