# Prometheus alert rules. They expect the scrape job to be named tidegate.
groups:
  - name: tidegate-traffic
    rules:
      - alert: TidegateRouteFailing
        # The second condition keeps a few requests to a quiet route from paging anyone.
        expr: |
          sum by (route) (rate(tidegate_requests_total{code=~"5.."}[5m]))
            / sum by (route) (rate(tidegate_requests_total[5m])) > 0.05
          and sum by (route) (rate(tidegate_requests_total[5m])) > 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Route {{ $labels.route }} answers {{ $value | humanizePercentage }} of requests with 5xx"

      - alert: TidegateRouteSlow
        expr: |
          histogram_quantile(0.99, sum by (route, le) (rate(tidegate_request_duration_seconds_bucket[5m]))) > 2.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Route {{ $labels.route }} has a p99 of {{ $value | humanizeDuration }}"

      - alert: TidegateFallbackServing
        expr: sum by (route) (rate(tidegate_fallbacks_total[2m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Route {{ $labels.route }} keeps answering from its fallback"

      - alert: TidegateSplitSideFailing
        # A small canary can fail outright and leave its route under 5%. The last condition finds a side that is well.
        expr: |
          sum by (route, upstream) (rate(tidegate_split_responses_total{class="5xx"}[5m]))
            / sum by (route, upstream) (rate(tidegate_split_responses_total[5m])) > 0.1
          and sum by (route, upstream) (rate(tidegate_split_responses_total[5m])) > 0.1
          and on (route) (
            sum by (route, upstream) (rate(tidegate_split_responses_total{class!="5xx"}[5m]))
              / (sum by (route, upstream) (rate(tidegate_split_responses_total[5m])) > 0.1) > 0.99
          )
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Side {{ $labels.upstream }} of route {{ $labels.route }} answers {{ $value | humanizePercentage }} of requests with 5xx, while another side is well"

  - name: tidegate-upstreams
    rules:
      - alert: TidegateBreakerOpen
        # A failing upstream's breaker swings between open and half-open, so this asks how seldom it was closed.
        expr: avg_over_time(tidegate_breaker_state{state="closed"}[2m]) < 0.5
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The breaker of {{ $labels.upstream }} on {{ $labels.instance }} is refusing calls"

      - alert: TidegateRouteBreakerOpen
        expr: avg_over_time(tidegate_route_breaker_state{state="closed"}[2m]) < 0.5
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The breaker of route {{ $labels.route }} on {{ $labels.instance }} is refusing calls"

      - alert: TidegateEndpointOut
        expr: avg_over_time(tidegate_endpoint_available[5m]) < 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is not using {{ $labels.endpoint }} of {{ $labels.upstream }}"

      - alert: TidegateEndpointFailing
        # By default a 500 ejects nothing, so such an endpoint stays in use. The last condition finds a sibling that is well.
        expr: |
          sum by (upstream, endpoint) (rate(tidegate_endpoint_responses_total{class="5xx"}[5m]))
            / sum by (upstream, endpoint) (rate(tidegate_endpoint_responses_total[5m])) > 0.1
          and sum by (upstream, endpoint) (rate(tidegate_endpoint_responses_total[5m])) > 0.1
          and on (upstream) (
            sum by (upstream, endpoint) (rate(tidegate_endpoint_responses_total{class!="5xx"}[5m]))
              / (sum by (upstream, endpoint) (rate(tidegate_endpoint_responses_total[5m])) > 0.1) > 0.99
          )
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.endpoint }} of {{ $labels.upstream }} answers {{ $value | humanizePercentage }} of calls with 5xx, while another endpoint is well"

      - alert: TidegateUpstreamDown
        expr: sum by (instance, upstream) (tidegate_endpoint_available) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has no available endpoint for {{ $labels.upstream }}"

      - alert: TidegateBulkheadNearlyFull
        expr: avg_over_time(tidegate_bulkhead_active[2m]) / (tidegate_bulkhead_limit > 0) > 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The bulkhead of {{ $labels.upstream }} on {{ $labels.instance }} is over 90% full"

  - name: tidegate-process
    rules:
      - alert: TidegateDown
        expr: up{job="tidegate"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer scrapes"

      - alert: TidegateReloadFailed
        # A failure that the next reload mends is routine, as when a certificate is copied before its key.
        expr: tidegate_config_last_reload_successful == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refused its latest config and runs an older one; its log says why"

      - alert: TidegateRedisFailing
        expr: rate(tidegate_redis_errors_total[2m]) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Calls to Redis fail on {{ $labels.instance }}, so its shared limits follow on_store_error"

      - alert: TidegateIntrospectionFailing
        expr: sum by (instance, server) (rate(tidegate_introspections_total{result=~"failed|refused"}[2m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot have tokens checked at {{ $labels.server }}, and answers them with 503"

      - alert: TidegateDiscoveryStale
        expr: tidegate_discovery_age_seconds > 300 and tidegate_discovery_up == 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has had no answer from {{ $labels.source }} about {{ $labels.upstream }} for {{ $value | humanizeDuration }}"

      - alert: TidegateKubernetesStale
        expr: tidegate_kubernetes_synced == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot follow the cluster, so its routes may be out of date; its log says why"

      - alert: TidegateCertificateExpiring
        expr: tidegate_certificate_expiry_timestamp_seconds - time() < 14 * 86400
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.file }} on {{ $labels.instance }} has under 14 days left"

      - alert: TidegateAcmeFailing
        expr: tidegate_acme_failing == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot get or store a certificate for {{ $labels.name }}; tidegate status says why"

      - alert: TidegateAcmeCertificateExpiring
        # The shortest lifetime in use is 160 hours, which leaves two days when it is renewed.
        expr: tidegate_acme_expiry_timestamp_seconds - time() < 86400
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has no certificate for {{ $labels.name }}, or one with under a day left"

      - alert: TidegateRevocationListExpiring
        expr: tidegate_crl_expiry_timestamp_seconds - time() < 12 * 3600
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.file }} on {{ $labels.instance }} runs out within 12 hours, and its clients will then be refused"

      - alert: TidegateAccessLogDropping
        expr: rate(tidegate_access_log_dropped_total[2m]) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} drops access log lines, because their reader is too slow or the disk is full"

      - alert: TidegateSpansDropping
        expr: sum by (instance, cause) (rate(tidegate_trace_spans_dropped_total[10m])) > 0
        # Longer than the rate's span, so that one lost batch alerts nobody.
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps dropping spans ({{ $labels.cause }}); tidegate status gives the collector's error"

      - alert: TidegateMemoryShort
        # The counter catches a flood that was over between two scrapes.
        expr: tidegate_memory_pressure >= 2 or increase(tidegate_memory_shed_connections_total[5m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} closes connections or refuses requests to stay under server.max_memory"

      - alert: TidegateDescriptorsLow
        expr: process_open_fds{job="tidegate"} / process_max_fds{job="tidegate"} > 0.8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} uses {{ $value | humanizePercentage }} of its descriptors"
