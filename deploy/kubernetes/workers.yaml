# kubectl create secret generic tuneyard-worker --from-file=worker.key
# To take templates and models, the nodes need Landlock; 'tuneyard doctor' in a pod says if they do.
# For AMD GPUs, use the image tuneyard-hip, ask for amd.com/gpu and pass --device=hip.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: tuneyard-worker
spec:
  replicas: 4
  selector:
    matchLabels:
      app: tuneyard-worker
  template:
    metadata:
      labels:
        app: tuneyard-worker
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 75
      securityContext: { runAsNonRoot: true, runAsUser: 10001, fsGroup: 10001 }
      tolerations:
        - { key: nvidia.com/gpu, operator: Exists, effect: NoSchedule }
      containers:
        - name: worker
          image: tuneyard-cuda
          command: [tuneyard, worker]
          args:
            - --coordinator=tcp://tuneyard:5555
            - --coordinator-key=/public/tuner.pub
            - --key=/keys/worker.key
            - --device=cuda
            - --cache=/cache/tuneyard
            - --drain-timeout=60s
          resources:
            requests: { cpu: "8", memory: 16Gi }
            limits: { nvidia.com/gpu: 1 }
          volumeMounts:
            - { name: cache, mountPath: /cache }
            - { name: keys, mountPath: /keys, readOnly: true }
            - { name: public, mountPath: /public, readOnly: true }
      volumes:
        - name: cache
          emptyDir: {}
        - name: keys
          secret: { secretName: tuneyard-worker, defaultMode: 0440 }
        - name: public
          configMap: { name: tuneyard-public }
