# Four instances on one shared volume, for an hour. Index 0 is the main.
# Put the module in the volume's folder wasm, and set the image and the arguments.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: afl-shim
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests:
      storage: 10Gi
---
apiVersion: batch/v1
kind: Job
metadata:
  name: afl-shim
spec:
  completionMode: Indexed
  completions: 4
  parallelism: 4
  # One failed index does not stop the others.
  backoffLimitPerIndex: 3
  # Status 1 is a finding and 2 a bad setting. A new pod would change neither.
  podFailurePolicy:
    rules:
      - action: FailIndex
        onExitCodes:
          containerName: fuzz
          operator: In
          values: [1, 2]
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      containers:
        - name: fuzz
          image: afl-shim
          args: [fibo.wat, naive, "10", -V, "3600"]
          env:
            - name: WAFL_INSTANCE_ID
              valueFrom:
                fieldRef:
                  fieldPath: metadata.annotations['batch.kubernetes.io/job-completion-index']
          resources:
            requests:
              cpu: "1"
              memory: 3Gi
            limits:
              cpu: "1"
              memory: 3Gi
          # fsGroup is by default not applied to a ReadWriteMany volume, so a fixed user might not be
          # able to write /out. The entrypoint starts as root, and becomes the owner of that folder.
          securityContext:
            runAsUser: 0
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
              add: [CHOWN, SETGID, SETUID]
          volumeMounts:
            - name: shared
              subPath: wasm
              mountPath: /wasm
              readOnly: true
            - name: shared
              subPath: out
              mountPath: /out
      volumes:
        - name: shared
          persistentVolumeClaim:
            claimName: afl-shim
