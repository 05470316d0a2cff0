# kubectl create secret generic tuneyard-coordinator --from-file=tuner.key
# kubectl create configmap tuneyard-public --from-file=allowed --from-file=tuner.pub
apiVersion: v1
kind: Service
metadata:
  name: tuneyard
spec:
  selector:
    app: tuneyard-coordinator
  ports:
    - { name: peers, port: 5555 }
    - { name: metrics, port: 9555 }
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: tuneyard-coordinator
spec:
  # A store has one writer.
  replicas: 1
  serviceName: tuneyard
  selector:
    matchLabels:
      app: tuneyard-coordinator
  template:
    metadata:
      labels:
        app: tuneyard-coordinator
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9555"
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: { runAsNonRoot: true, runAsUser: 10001, fsGroup: 10001 }
      containers:
        - name: coordinator
          image: tuneyard
          command: [tuneyard, coordinator]
          args:
            - --listen=tcp://0.0.0.0:5555
            - --key=/keys/tuner.key
            - --allow=/public/allowed
            - --cache=/data/cache
            - --metrics=0.0.0.0:9555
          ports:
            - { name: peers, containerPort: 5555 }
            - { name: metrics, containerPort: 9555 }
          startupProbe:
            httpGet: { path: /healthz, port: metrics }
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: { path: /healthz, port: metrics }
          resources:
            requests: { cpu: "2", memory: 1Gi }
          volumeMounts:
            - { name: data, mountPath: /data }
            - { name: keys, mountPath: /keys, readOnly: true }
            - { name: public, mountPath: /public, readOnly: true }
      volumes:
        - name: keys
          secret: { secretName: tuneyard-coordinator, defaultMode: 0440 }
        - name: public
          configMap: { name: tuneyard-public }
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 20Gi }
