import sys

from baremetal_ha.monitor.daemon import main

sys.exit(main())
