"""With userfaultfd refused and on one core, calls still hit and no thread strays."""

import errno

from tests.cluster.confined import Case


class Confined(Case):
    def test_as_in_docker_and_on_an_old_kernel(self) -> None:
        self.hazards(errno.EPERM, ONLY="^writes/")
        self.hazards(errno.ENOSYS, ONLY="/(threads_on_shared_operands|vm_writev_child_operand)$")
