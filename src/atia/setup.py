"""For colcon. pip installs all the packages at once, from the pyproject.toml at the root."""

from setuptools import find_packages, setup

setup(
    name="atia",
    version="0.1.0",
    packages=find_packages(),
    package_data={"atia": ["sample/*"]},
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/atia"]),
        ("share/atia", ["package.xml"]),
        ("bin", ["bin/atia"]),
    ],
    entry_points={"console_scripts": ["atia = atia.cli:main"]},
    extras_require={"test": ["pytest"]},
)
