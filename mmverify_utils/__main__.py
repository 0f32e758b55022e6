"""`python -m mmverify_utils` is the `mmverify` command."""

from mmverify_utils.cli import main

raise SystemExit(main())
