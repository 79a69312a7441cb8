"""For colcon. pip installs all the packages at once, from the pyproject.toml at the root."""

from pathlib import Path

from setuptools import find_packages, setup

setup(
    name="atia",
    version="0.1.0",
    packages=find_packages(),
    package_data={"atia": ["sample/*"]},
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/atia"]),
        ("share/atia", ["package.xml"]),
        ("share/atia/launch", [str(path) for path in Path("launch").glob("*.*")]),
        ("share/atia/launch/examples", [str(path) for path in Path("launch/examples").glob("*.yaml")]),
        ("bin", ["bin/atia"]),
    ],
    entry_points={
        "console_scripts": [
            "atia = atia.cli:main",
            "bringup_plan = atia.bringup:main",
            "camera = atia.nodes.camera:main",
            "replay = atia.nodes.replay:main",
            "rig = atia.nodes.rig:main",
        ]
    },
    extras_require={"test": ["pytest"]},
)
