{{ include "tamp.podNames" (list . "minion" 9514) }}
{{- range $name, $pool := include "tamp.pools" . | fromJson }}
{{- $settings := dict "work-dir" "/scratch/work" "slots" $pool.slots "tags" (join "," $pool.tags)
      "memory-limit" (include "tamp.memoryLimit" $pool) "drain-timeout" (printf "%ds" (int $pool.drainSeconds)) }}
---
{{ include "tamp.servers" (dict "root" $ "suffix" (print "minion-" $name) "identity" (list "minion" $name) "own" $pool
     "port" 9514 "settings" $settings "scratch" $pool.scratch "graceSeconds" (add $pool.drainSeconds 15)
     "maxUnavailable" $pool.maxUnavailable "autoscaled" (ne $pool.autoscaling.kind "none")) }}
{{- end }}
