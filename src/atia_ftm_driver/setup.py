"""For colcon. pip installs all the packages at once, from the pyproject.toml at the root."""

from setuptools import find_packages, setup

setup(
    name="atia_ftm_driver",
    version="0.1.0",
    packages=find_packages(),
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/atia_ftm_driver"]),
        ("share/atia_ftm_driver", ["package.xml"]),
    ],
    entry_points={"console_scripts": ["ranging = atia_ftm_driver.nodes.ranging:main"]},
    extras_require={"test": ["pytest"]},
)
