# Runs smolderd on every node. NOT RUN on Kubernetes: the tests only start smolderd with the same
# arguments and capabilities.
#
# Build the image from Dockerfile and push it to your registry. Set image and --push-url below.
# Then run:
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
      # Without hostPID, smolder sees only the processes in its own pod.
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
            # An overloaded daemon also fails this check, so allow it three minutes to recover.
            failureThreshold: 18
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {cpu: "2", memory: 2Gi}
          securityContext:
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            # The default AppArmor and seccomp profiles block BPF, and access to the processes of
            # other containers.
            appArmorProfile: {type: Unconfined}
            seccompProfile: {type: Unconfined}
            capabilities:
              drop: [ALL]
              # The first four are the same as in the systemd unit. IPC_LOCK is for perf's ring
              # buffers. smolderd needs the last four to give up root.
              add: [SYS_ADMIN, SYS_PTRACE, DAC_READ_SEARCH, SYSLOG, IPC_LOCK, SETUID, SETGID, CHOWN, KILL]
          volumeMounts:
            - {name: history, mountPath: /var/lib/smolder}
            - {name: token, mountPath: /run/secrets/smolder, readOnly: true}
      volumes:
        # History is stored on the node, so that a new pod resumes pushing where the old one stopped.
        - name: history
          hostPath: {path: /var/lib/smolder, type: DirectoryOrCreate}
        - name: token
          secret: {secretName: smolder}
