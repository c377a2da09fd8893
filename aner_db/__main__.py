import sys

from aner_db.cli import main

sys.exit(main())
