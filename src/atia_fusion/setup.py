"""For colcon. pip installs all the packages at once, from the pyproject.toml at the root."""

from setuptools import find_packages, setup

setup(
    name="atia_fusion",
    version="0.1.0",
    packages=find_packages(),
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/atia_fusion"]),
        ("share/atia_fusion", ["package.xml"]),
    ],
    entry_points={"console_scripts": ["fusion = atia_fusion.nodes.fusion:main"]},
    extras_require={"test": ["pytest"]},
)
