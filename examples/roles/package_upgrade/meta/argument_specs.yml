---
argument_specs:
  main:
    short_description: Bring one Debian package to a version, and reboot
    options:
      package_upgrade_name:
        description: The package. It must be installed.
        type: str
        required: true
      package_upgrade_version:
        description: The version, as dpkg spells it. Quote it, or YAML reads 1.10 as 1.1.
        type: str
        required: true
      package_upgrade_check:
        description: A command that succeeds while the host works.
        type: str
        default: /bin/true
