from hierarq_cli import main

raise SystemExit(main())
