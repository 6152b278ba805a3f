# For promtool test rules. Each alert is quiet on a healthy site, and then fires.
rule_files: [../../../deploy/monitoring/alerts.yml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - {series: 'up{instance="head",job="mpiwatch"}', values: '1x10 0x30'}
    alert_rule_test:
      - {alertname: MpiwatchAggregatorDown, eval_time: 14m}
      - alertname: MpiwatchAggregatorDown
        eval_time: 17m
        exp_alerts:
          - exp_labels: {instance: head, job: mpiwatch, severity: critical}
            exp_annotations:
              summary: "The aggregator cannot be scraped. If it is down, agents spool until their spools are full."
  - interval: 1m
    input_series:
      - {series: 'mpiwatch_store_writable{instance="head",job="mpiwatch"}', values: '1x10 0x30'}
    alert_rule_test:
      - {alertname: MpiwatchStoreNotWritable, eval_time: 14m}
      - alertname: MpiwatchStoreNotWritable
        eval_time: 17m
        exp_alerts:
          - exp_labels: {instance: head, job: mpiwatch, severity: critical}
            exp_annotations:
              summary: "The database cannot be written. aggctl status gives the cause."
  - interval: 1m
    input_series:
      - {series: 'mpiwatch_agent_connected{instance="head",job="mpiwatch",node="n1"}', values: '1x10 0x30'}
      - {series: 'mpiwatch_agent_connected{instance="head",job="mpiwatch",node="n2"}', values: '0x40'}
    alert_rule_test:
      - {alertname: MpiwatchAgentsDisconnected, eval_time: 24m}
      - alertname: MpiwatchAgentsDisconnected
        eval_time: 27m
        exp_alerts:
          - exp_labels: {instance: head, job: mpiwatch, severity: warning}
            exp_annotations:
              summary: "Agents that went away within the last day, and over 15 minutes ago: 1. aggctl status names them."
  - interval: 1m
    input_series:
      - {series: 'mpiwatch_agent_lag_seconds{instance="head",job="mpiwatch",node="n1"}', values: '1x10 300x30'}
      - {series: 'mpiwatch_agent_lag_seconds{instance="head",job="mpiwatch",node="n2"}', values: '100x40'}
    alert_rule_test:
      - {alertname: MpiwatchAgentsBehind, eval_time: 19m}
      - alertname: MpiwatchAgentsBehind
        eval_time: 22m
        exp_alerts:
          - exp_labels: {instance: head, job: mpiwatch, severity: warning}
            exp_annotations:
              summary: "Agents whose records are over 2 minutes late: 1. aggctl status names them."
  - interval: 1m
    input_series:
      - {series: 'mpiwatch_agent_lost_records_total{instance="head",job="mpiwatch",node="n1"}', values: '0x10 3x30'}
      - {series: 'mpiwatch_agent_lost_records_total{instance="head",job="mpiwatch",node="n2"}', values: '7x5 0x35'}
    alert_rule_test:
      - {alertname: MpiwatchRecordsLost, eval_time: 10m}
      - alertname: MpiwatchRecordsLost
        eval_time: 12m
        exp_alerts:
          - exp_labels: {instance: head, job: mpiwatch, severity: warning}
            exp_annotations:
              summary: "Agents have dropped records in the last hour. aggctl status names them."
  - interval: 1m
    input_series:
      - {series: 'mpiwatch_agent_refused_records_total{instance="head",job="mpiwatch",node="n1"}', values: '0x10 3x30'}
      - {series: 'mpiwatch_agent_refused_records_total{instance="head",job="mpiwatch",node="n2"}', values: '7x5 0x35'}
    alert_rule_test:
      - {alertname: MpiwatchRecordsRefused, eval_time: 10m}
      - alertname: MpiwatchRecordsRefused
        eval_time: 12m
        exp_alerts:
          - exp_labels: {instance: head, job: mpiwatch, severity: warning}
            exp_annotations:
              summary: "The aggregator has refused records in the last hour. Its log gives the cause."
  - interval: 1m
    input_series:
      - {series: 'mpiwatch_agent_refused_ranks_total{instance="head",job="mpiwatch",node="n1"}', values: '0x10 3x30'}
      - {series: 'mpiwatch_agent_refused_ranks_total{instance="head",job="mpiwatch",node="n2"}', values: '7x5 0x35'}
    alert_rule_test:
      - {alertname: MpiwatchRanksRefused, eval_time: 10m}
      - alertname: MpiwatchRanksRefused
        eval_time: 12m
        exp_alerts:
          - exp_labels: {instance: head, job: mpiwatch, severity: info}
            exp_annotations:
              summary: "Agents have refused ranks in the last hour. Their logs give the cause."
  - interval: 1m
    input_series:
      - {series: 'mpiwatch_refused_agents{instance="head",job="mpiwatch"}', values: '0x10 1x30'}
    alert_rule_test:
      - {alertname: MpiwatchAgentsRefused, eval_time: 19m}
      - alertname: MpiwatchAgentsRefused
        eval_time: 22m
        exp_alerts:
          - exp_labels: {instance: head, job: mpiwatch, severity: warning}
            exp_annotations:
              summary: "Nodes that cannot connect because of a certificate: 1. aggctl status names them."
  - interval: 1m
    input_series:
      - {series: 'mpiwatch_certificate_expiry_timestamp_seconds{instance="head",job="mpiwatch",of="agents"}', values: '2592900x40'}
      - {series: 'mpiwatch_certificate_expiry_timestamp_seconds{instance="head",job="mpiwatch",of="ca"}', values: '9000000x40'}
    alert_rule_test:
      - {alertname: MpiwatchCertificateExpiring, eval_time: 14m}
      - alertname: MpiwatchCertificateExpiring
        eval_time: 16m
        exp_alerts:
          - exp_labels: {instance: head, job: mpiwatch, severity: warning, of: agents}
            exp_annotations:
              summary: "A certificate (agents) expires within 30 days. Renew it with aggctl certs --renew."
  - interval: 1m
    input_series:
      - {series: 'mpiwatch_agent_clock_offset_seconds{instance="head",job="mpiwatch",node="n1"}', values: '0x10 -90x30'}
      - {series: 'mpiwatch_agent_clock_offset_seconds{instance="head",job="mpiwatch",node="n2"}', values: '5x40'}
    alert_rule_test:
      - {alertname: MpiwatchClocksOff, eval_time: 24m}
      - alertname: MpiwatchClocksOff
        eval_time: 27m
        exp_alerts:
          - exp_labels: {instance: head, job: mpiwatch, severity: info}
            exp_annotations:
              summary: "Nodes whose clocks are over a minute from the aggregator's: 1."
  # The aggregator is back after two hours. n1 takes 2 minutes to connect, and n2 has dropped records.
  - interval: 1m
    input_series:
      - {series: 'mpiwatch_agent_connected{instance="head",job="mpiwatch",node="n1"}', values: '1x100 _x120 0 0 1x100'}
      - {series: 'mpiwatch_agent_lost_records_total{instance="head",job="mpiwatch",node="n1"}', values: '7x100 _x122 7x100'}
      - {series: 'mpiwatch_agent_lost_records_total{instance="head",job="mpiwatch",node="n2"}', values: '0x100 _x130 9x100'}
    alert_rule_test:
      - {alertname: MpiwatchAgentsDisconnected, eval_time: 222m}
      - {alertname: MpiwatchRecordsLost, eval_time: 230m}
      - alertname: MpiwatchRecordsLost
        eval_time: 232m
        exp_alerts:
          - exp_labels: {instance: head, job: mpiwatch, severity: warning}
            exp_annotations:
              summary: "Agents have dropped records in the last hour. aggctl status names them."
      - {alertname: MpiwatchRecordsLost, eval_time: 295m}
