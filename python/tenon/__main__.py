import sys

from tenon.commands import main

sys.exit(main())
