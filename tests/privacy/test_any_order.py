from hypothesis import settings

from tests.privacy.machine import WorkingLife

TestWorkingLife = WorkingLife.TestCase
TestWorkingLife.settings = settings(max_examples=12, stateful_step_count=30)
