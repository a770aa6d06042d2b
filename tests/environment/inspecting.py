from gpudoctor.catalog import load_catalog
from gpudoctor.probes.python.inspection import Inspection


def inspect_environment(python, deadline):
    inspection = Inspection(load_catalog(), python)
    inspection.outline(deadline)
    return inspection.read(deadline)
