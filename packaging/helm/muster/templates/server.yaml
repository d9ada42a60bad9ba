{{- $name := include "muster.name" . -}}
{{- if and (gt (int .Values.replicas) 1) (not .Values.config.database) }}
{{- fail "replicas above 1 need config.database, the URL of a PostgreSQL that they share" }}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "muster.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  {{- /* Only the leader is ever ready, so a rolling update would wait for ever. */}}
  strategy: {type: Recreate}
  selector:
    matchLabels:
      {{- include "muster.labels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "muster.labels" . | nindent 8 }}
    spec:
      serviceAccountName: {{ $name }}
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 7420
        fsGroup: 7420
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: server
          image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - server
            - --in-cluster
            - --config-map={{ $name }}
            - --state=/var/lib/muster/state
            - --listen=:7420
            - --log-format=json
          env:
            - {name: MUSTER_SERVER, value: "unix:/var/lib/muster/state/muster.sock"}
            {{- with .Values.databasePassword }}{{ if .secret }}
            - name: PGPASSWORD
              valueFrom:
                secretKeyRef: {name: {{ .secret | quote }}, key: {{ .key | quote }}}
            {{- end }}{{ end }}
          ports:
            - {name: api, containerPort: 7420}
          readinessProbe:
            httpGet: {path: /readyz, port: api, scheme: HTTPS}
            periodSeconds: 2
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: state, mountPath: /var/lib/muster}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
        - name: state
          {{- if .Values.config.database }}
          emptyDir: {}
          {{- else }}
          persistentVolumeClaim: {claimName: {{ $name }}}
          {{- end }}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    {{- include "muster.labels" . | nindent 20 }}
      {{- range $key := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" }}
      {{- with index $.Values $key }}
      {{ $key }}: {{ toJson . }}
      {{- end }}
      {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "muster.metadata" . | nindent 2 }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "muster.labels" . | nindent 4 }}
  ports:
    - {name: api, port: {{ .Values.service.port }}, targetPort: api}
{{- if not .Values.config.database }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "muster.metadata" . | nindent 2 }}
  annotations: {helm.sh/resource-policy: keep}
spec:
  accessModes: [ReadWriteOnce]
  {{- with .Values.storage.className }}
  storageClassName: {{ . }}
  {{- end }}
  resources:
    requests: {storage: {{ .Values.storage.size }}}
{{- end }}
