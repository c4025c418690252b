import sys

from lmep.cli import main

sys.exit(main())
