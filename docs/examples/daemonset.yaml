# smolderd on every node. NOT RUN on Kubernetes; the tests start smolderd with these arguments and
# capabilities. Push the image of Dockerfile to your registry, set image and --push-url, and then:
#   kubectl create secret generic smolder --from-literal token="$(openssl rand -hex 32)"
#   kubectl apply -f daemonset.yaml
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: smolder
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: smolder}
  template:
    metadata:
      labels: {app.kubernetes.io/name: smolder}
    spec:
      # Without it, smolder sees only its own pod.
      hostPID: true
      automountServiceAccountToken: false
      nodeSelector: {kubernetes.io/os: linux, kubernetes.io/arch: amd64}
      tolerations:
        - operator: Exists
      containers:
        - name: smolderd
          image: smolder
          args:
            - --listen=0.0.0.0:4510
            - --token-file=/run/secrets/smolder/token
            - --data-dir=/var/lib/smolder
            - --push-url=http://pyroscope:4040
            - --label=host=$(NODE)
          env:
            - name: NODE
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
          ports:
            - {name: http, containerPort: 4510}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            failureThreshold: 12
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            # An overloaded daemon fails the check too, and gets three minutes to recover.
            failureThreshold: 18
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {cpu: "2", memory: 2Gi}
          securityContext:
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            # The default profiles keep a container from BPF and from other containers' processes.
            appArmorProfile: {type: Unconfined}
            seccompProfile: {type: Unconfined}
            capabilities:
              drop: [ALL]
              # The service's four; then perf's rings, and what it takes to leave root.
              add: [SYS_ADMIN, SYS_PTRACE, DAC_READ_SEARCH, SYSLOG, IPC_LOCK, SETUID, SETGID, CHOWN, KILL]
          volumeMounts:
            - {name: history, mountPath: /var/lib/smolder}
            - {name: token, mountPath: /run/secrets/smolder, readOnly: true}
      volumes:
        # On the node, so that a new pod resumes the push where the last one stopped.
        - name: history
          hostPath: {path: /var/lib/smolder, type: DirectoryOrCreate}
        - name: token
          secret: {secretName: smolder}
