"""Hand the metadata in settings.ini to setuptools."""

from configparser import ConfigParser

from setuptools import find_packages, setup

parser = ConfigParser()
parser.read("settings.ini", encoding="utf-8")
settings = parser["DEFAULT"]

setup(
    version=settings["version"],
    description=settings["description"],
    author=settings["author"],
    license_expression=settings["license"],
    project_urls={"Source": settings["git_url"]},
    python_requires=f">={settings['min_python']}",
    install_requires=settings["requirements"].split(),
    extras_require={"dev": settings["dev_requirements"].split()},
    entry_points={"console_scripts": settings["console_scripts"].split()},
    packages=find_packages(include=[f"{settings['lib_path']}*"]),
    package_data={settings["lib_path"]: ["py.typed"]},
)
