# conda env create -f environment.yml && conda activate mmverify
name: mmverify
channels: [conda-forge]
dependencies:
  - python=3.11
  - pip
  - pip:
      - -e .[test]  # the packages are listed once, in pyproject.toml
