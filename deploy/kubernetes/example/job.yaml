# An ordinary GPU job, which knows nothing of tpagent.
apiVersion: batch/v1
kind: Job
metadata:
  name: train
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: trainer
          image: registry.example.com/trainer
          command: [python, train.py]
          resources:
            limits: {nvidia.com/gpu: 1}
