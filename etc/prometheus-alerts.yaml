# Alert rules for Prometheus. doc/how-to/monitoring.md shows how to scrape, under the job "baremetal-ha".
# Each API process reports the whole cluster, so rules take the `max` and never the `sum` of them.
groups:
  - name: baremetal-ha-hosts
    rules:
      - alert: BaremetalHaServersAtRisk
        expr: |
          max without (instance) (
            baremetal_ha_alarms{kind=~"servers down|outage|host down|host silent|brake|fence unproved|confirmation needed|restart blocked|server left|nova slow|recovery failed"}
          ) > 0
        labels: {severity: critical}
        annotations:
          summary: 'Servers of segment {{ $labels.segment }} may be down until you act: {{ $labels.kind }}.'
          runbook: 'doc/how-to/runbooks.md#{{ reReplaceAll " " "-" $labels.kind }}'

      - alert: BaremetalHaHostFailed
        expr: max without (instance) (baremetal_ha_host_failed) == 1
        labels: {severity: critical}
        annotations:
          summary: 'Host {{ $labels.host }} of segment {{ $labels.segment }} has failed, and is not back in service.'
          runbook: doc/how-to/runbooks.md#baremetalhahostfailed

      - alert: BaremetalHaAlarm
        expr: |
          max without (instance) (
            baremetal_ha_alarms{kind!~"host failed|servers down|outage|host down|host silent|brake|fence unproved|confirmation needed|restart blocked|server left|nova slow|recovery failed"}
          ) > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: '{{ with $labels.segment }}Segment {{ . }}{{ else }}The site{{ end }} has an alarm: {{ $labels.kind }}.'
          runbook: 'doc/how-to/runbooks.md#{{ reReplaceAll " " "-" $labels.kind }}'

      - alert: BaremetalHaRecoverySlow
        expr: max without (instance) (baremetal_ha_recovery_age_seconds{kind="COMPUTE_HOST"}) > 900
        labels: {severity: critical}
        annotations:
          summary: 'A host has been in recovery for {{ humanizeDuration $value }}.'
          runbook: doc/how-to/runbooks.md#baremetalharecoveryslow

      - alert: BaremetalHaSegmentPaused
        expr: max without (instance) (baremetal_ha_segment_paused) == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: 'Segment {{ $labels.segment }} has been paused for an hour, and recovers nothing.'
          runbook: doc/how-to/runbooks.md#baremetalhasegmentpaused

      - alert: BaremetalHaHostsNotLinked
        expr: max without (instance) (baremetal_ha_hosts{standing="not linked"}) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: 'Hosts of segment {{ $labels.segment }} that have no node to fence them: {{ $value }}.'
          runbook: doc/how-to/runbooks.md#baremetalhahostsnotlinked

  - name: baremetal-ha-services
    rules:
      - alert: BaremetalHaNoMetrics
        expr: absent(baremetal_ha_database_up)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No API process can be scraped, so the other alerts are blind.
          runbook: doc/how-to/runbooks.md#baremetalhanometrics

      - alert: BaremetalHaProcessDown
        expr: up{job="baremetal-ha"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.instance }} cannot be scraped.'
          runbook: doc/how-to/runbooks.md#baremetalhaprocessdown

      - alert: BaremetalHaDatabaseDown
        expr: baremetal_ha_database_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.instance }} cannot read the database.'
          runbook: doc/how-to/runbooks.md#baremetalhadatabasedown

      - alert: BaremetalHaNoConductor
        expr: max without (instance) (baremetal_ha_members{role="conductor"}) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No conductor is running, so no node can be controlled or fenced.
          runbook: doc/how-to/runbooks.md#baremetalhanoconductor

      - alert: BaremetalHaNoEngine
        expr: |
          max without (instance) (baremetal_ha_members{role="engine"}) == 0
          and ignoring (role) max without (instance, segment, standing) (baremetal_ha_hosts) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No engine is running, so no failed host is recovered.
          runbook: doc/how-to/runbooks.md#baremetalhanoengine

      # A member that stays away for an hour counts as retired.
      - alert: BaremetalHaMemberDown
        expr: |
          max without (instance) (baremetal_ha_member_died) == 1
          and max without (instance) (baremetal_ha_member_lease_age_seconds) < 3600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: 'The {{ $labels.role }} {{ $labels.name }} has died.'
          runbook: doc/how-to/runbooks.md#baremetalhamemberdown

      - alert: BaremetalHaApiErrors
        expr: |
          sum without (status) (rate(baremetal_ha_http_requests_total{status=~"5.."}[5m]))
          / sum without (status) (rate(baremetal_ha_http_requests_total[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: 'The {{ $labels.api }} API on {{ $labels.instance }} fails {{ humanizePercentage $value }} of its requests.'
          runbook: doc/how-to/runbooks.md#baremetalhaapierrors

      - alert: BaremetalHaWebhookStuck
        expr: max without (instance) (baremetal_ha_webhook_delay_seconds) > 300
        labels: {severity: warning}
        annotations:
          summary: 'An alarm has been waiting for the webhook for {{ humanizeDuration $value }}.'
          runbook: doc/how-to/runbooks.md#baremetalhawebhookstuck

  - name: baremetal-ha-nodes
    rules:
      - alert: BaremetalHaNodesUnserved
        expr: |
          max without (instance) (baremetal_ha_nodes_unserved) > 0
          and ignoring (role) max without (instance) (baremetal_ha_members{role="conductor"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: 'Nodes whose driver and group no running conductor supports: {{ $value }}.'
          runbook: doc/how-to/runbooks.md#baremetalhanodesunserved

      - alert: BaremetalHaOperationsDelayed
        expr: max without (instance) (baremetal_ha_operation_delay_seconds) > 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: 'An operation has been waiting for a conductor for {{ humanizeDuration $value }}.'
          runbook: doc/how-to/runbooks.md#baremetalhaoperationsdelayed

      - alert: BaremetalHaOperationsFailing
        expr: |
          sum without (instance, outcome) (increase(baremetal_ha_operations_ended_total{outcome="failed"}[30m])) >= 5
          > sum without (instance, outcome) (increase(baremetal_ha_operations_ended_total{outcome="succeeded"}[30m]))
        labels: {severity: warning}
        annotations:
          summary: 'Most operations of the kind {{ $labels.kind }} have failed in the last half hour.'
          runbook: doc/how-to/runbooks.md#baremetalhaoperationsfailing

      - alert: BaremetalHaNodesFaulty
        expr: max without (instance) (baremetal_ha_nodes_of_concern{concern="fault"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: 'Nodes that the service has put in maintenance: {{ $value }}.'
          runbook: doc/how-to/runbooks.md#baremetalhanodesfaulty
