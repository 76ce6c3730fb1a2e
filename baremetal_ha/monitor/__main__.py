import sys

from baremetal_ha.monitor.daemon import main

if __name__ == "__main__":
    sys.exit(main())
