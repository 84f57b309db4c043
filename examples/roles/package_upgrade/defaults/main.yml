---
package_upgrade_check: /bin/true
