stages:
  - name: lint
    timeout_minutes: 5
  - name: unit
    timeout_minutes: 10
  - name: browser
    timeout_minutes: 25
