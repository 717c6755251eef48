from typing import Any


def check_pytorch(stages: Any) -> None:
    for stage in stages:
        stage.check_dependencies()
