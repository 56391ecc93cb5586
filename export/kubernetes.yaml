# Serves the image of export/Dockerfile inside a cluster, as tagger:8500 (gRPC) and tagger:8501 (REST).
# Push the image, put its name below, and: kubectl apply -f export/kubernetes.yaml
# If the export was given a --model_name, put that in the probes' path.

apiVersion: apps/v1
kind: Deployment
metadata:
  name: tagger
spec:
  replicas: 2
  selector:
    matchLabels:
      app: tagger
  template:
    metadata:
      labels:
        app: tagger
    spec:
      automountServiceAccountToken: false
      # The server has no signal handlers, so as process 1 it would ignore SIGTERM. This makes the
      # pod's pause container process 1.
      shareProcessNamespace: true
      nodeSelector:
        kubernetes.io/arch: amd64
      securityContext:
        runAsNonRoot: true
        runAsUser: 65534
        runAsGroup: 65534
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: server
          image: tagger:1
          # TensorFlow would otherwise start a thread for each core of the node.
          args:
            - --tensorflow_intra_op_parallelism=2
            - --tensorflow_inter_op_parallelism=2
          ports:
            - name: grpc
              containerPort: 8500
            - name: http
              containerPort: 8501
          resources:
            requests:
              cpu: "2"
              memory: 2Gi
            limits:
              memory: 2Gi
              # nvidia.com/gpu: 1  # With the GPU image.
          # The metadata is there only while a version can answer. The status, /v1/models/tagger,
          # is 200 for a version that has failed or ended too.
          startupProbe:
            httpGet: &metadata
              path: /v1/models/tagger/metadata
              port: http
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 60
          readinessProbe:
            httpGet: *metadata
            timeoutSeconds: 5
          # A server that is busy with long texts must not be restarted for it.
          livenessProbe:
            tcpSocket:
              port: grpc
          # SIGTERM ends it at once, so first let the Service stop sending it requests.
          lifecycle:
            preStop:
              exec:
                command: [sleep, "10"]
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: tmp
              mountPath: /tmp
      volumes:
        - name: tmp
          emptyDir: {}
---
apiVersion: v1
kind: Service
metadata:
  name: tagger
spec:
  selector:
    app: tagger
  ports:
    - name: grpc
      port: 8500
      targetPort: grpc
    - name: http
      port: 8501
      targetPort: http
