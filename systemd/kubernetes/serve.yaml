# `muster serve` in a cluster, within the restricted pod security level.
# Set the image, and see docs/service.md for the ConfigMap and the Secrets.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: muster
---
# Lets a runner block start Jobs in this namespace. The Role is in runner-role.yaml.
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: muster-runner
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: muster-runner}
subjects:
  - {kind: ServiceAccount, name: muster}
---
apiVersion: v1
kind: Service
metadata:
  name: muster
spec:
  selector: {app.kubernetes.io/name: muster, app.kubernetes.io/component: server}
  ports:
    - {name: http, port: 7420, targetPort: http}
---
# A StatefulSet starts no pod until the last one has gone. Keep to one replica:
# a second would have a journal of its own, and would run every step again.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: muster
spec:
  replicas: 1
  serviceName: muster
  selector:
    matchLabels: {app.kubernetes.io/name: muster, app.kubernetes.io/component: server}
  template:
    metadata:
      labels: {app.kubernetes.io/name: muster, app.kubernetes.io/component: server}
    spec:
      serviceAccountName: muster
      # The Service would add variables named MUSTER_*.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        # The default opens every file of the journal to the group at each start.
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: muster
          image: registry.example.com/muster:1
          args: [serve, --listen=:7420, --insecure-http, --allow-host=muster, --log-format=json]
          env:
            - {name: MUSTER_CONFIG, value: /etc/muster}
            - {name: MUSTER_STATE_DIR, value: /var/lib/muster/state}
            - {name: CREDENTIALS_DIRECTORY, value: /run/credentials/muster}
          envFrom:
            - secretRef: {name: muster-environment, optional: true}
          ports:
            - {name: http, containerPort: 7420}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          # A restart ends the steps that run in this pod, so it takes two minutes of failures.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 20
            timeoutSeconds: 10
            failureThreshold: 6
          resources:
            requests: {cpu: 100m, memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: home, mountPath: /var/lib/muster}
            - {name: config, mountPath: /etc/muster, readOnly: true}
            - {name: credentials, mountPath: /run/credentials/muster, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: config
          configMap: {name: muster}
        - name: credentials
          secret: {secretName: muster-credentials, optional: true, defaultMode: 0440}
        - name: tmp
          emptyDir: {}
  volumeClaimTemplates:
    - metadata:
        name: home
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 5Gi}
