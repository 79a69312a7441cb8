"""For colcon. pip installs all the packages at once, from the pyproject.toml at the root."""

from setuptools import find_packages, setup

setup(
    name="atia_core",
    version="0.1.0",
    packages=find_packages(),
    package_data={"atia_core": ["recordings/msg/*.msg"]},
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/atia_core"]),
        ("share/atia_core", ["package.xml"]),
    ],
    extras_require={"test": ["pytest"]},
)
