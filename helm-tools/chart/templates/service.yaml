apiVersion: v1
kind: Service
metadata:
  name: {{ include "helm-tools.fullname" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "helm-tools.labels" . | nindent 4 }}
  {{- with .Values.service.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "helm-tools.selectorLabels" . | nindent 4 }}
  ports:
    - name: mcp
      port: {{ .Values.service.port }}
      targetPort: mcp
{{- if .Values.metrics.enabled }}
---
# Apart from the Service above, so that exposing that one does not expose the metrics.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "helm-tools.fullname" . | trunc 55 | trimSuffix "-" }}-metrics
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "helm-tools.labels" . | nindent 4 }}
spec:
  clusterIP: None
  selector:
    {{- include "helm-tools.selectorLabels" . | nindent 4 }}
  ports:
    - name: metrics
      port: {{ .Values.metrics.port }}
      targetPort: metrics
{{- end }}
