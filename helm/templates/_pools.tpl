{{/* Every pool with its defaults filled in, as JSON. */}}
{{- define "tamp.pools" -}}
{{- $pools := dict -}}
{{- range $name, $own := .Values.minionPools -}}
{{- if not (kindIs "invalid" $own) -}}
{{- $_ := set $pools $name (mergeOverwrite (deepCopy $.Values.minionDefaults) (deepCopy $own)) -}}
{{- end -}}
{{- end -}}
{{- toJson $pools -}}
{{- end }}

{{/* A pool's --memory-limit. */}}
{{- define "tamp.memoryLimit" -}}
{{- $limit := dig "resources" "limits" "memory" "" . | required "a pool of minions needs resources.limits.memory" | toString -}}
{{- $units := dict "" 1 "k" 1e3 "M" 1e6 "G" 1e9 "T" 1e12 "Ki" 1024 "Mi" 1048576 "Gi" 1073741824 "Ti" 1099511627776 -}}
{{- $unit := regexFind "[A-Za-z]*$" $limit -}}
{{- $mebibytes := divf (mulf (trimSuffix $unit $limit) (get $units $unit) .memoryPercent) 100 1048576 | int64 -}}
{{- if lt $mebibytes 128 -}}
{{- fail (printf "%v%% of a memory limit of %s is less than the 128Mi that a minion needs" .memoryPercent $limit) -}}
{{- end -}}
{{- $mebibytes }}M
{{- end }}

{{/* The values of minion_tag that a pool scales on, as JSON. Takes (list POOL POOLS). Work that any minion may run
     counts for the untagged pools alone if there are some, so that it does not grow every pool. */}}
{{- define "tamp.demandTags" -}}
{{- $tags := (first .).tags -}}
{{- $someUntagged := false -}}
{{- range last . -}}
{{- $someUntagged = or $someUntagged (has "minion_untagged" .tags) -}}
{{- end -}}
{{- if or (has "minion_untagged" $tags) (not $someUntagged) -}}
{{- $tags = append $tags "minion_any" -}}
{{- end -}}
{{- toJson $tags -}}
{{- end }}
