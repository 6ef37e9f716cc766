apiVersion: batch/v1
kind: Job
metadata:
  name: any
spec:
  template:
    spec:
      containers:
        - name: profiled
          env:
            - {name: TPAGENT_DEFAULT_BUDGET, $patch: delete}
            - {name: TPAGENT_DEFAULT_EVERY, value: 10m}
