name: Notebooks on a GPU

# No pull-request trigger: that would run a stranger's code on the self-hosted machine.
on:
  workflow_dispatch:
  schedule:
    - cron: "17 1 * * *"

permissions:
  contents: read

concurrency:
  group: gpu

jobs:
  notebooks:
    # Without a runner, every nightly run would queue for a day and fail.
    if: github.event_name == 'workflow_dispatch' || vars.NIGHTLY_GPU == 'true'
    runs-on: [self-hosted, linux, gpu]
    timeout-minutes: 1200
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: make gpu-check
      - run: .venv/bin/mmverify run --profile gpu --out runs/gpu
        timeout-minutes: 1080 # leaves the job time to upload what was finished
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: gpu-run
          path: |
            runs/gpu/figures/
            runs/gpu/notebooks/
            runs/gpu/*.csv
