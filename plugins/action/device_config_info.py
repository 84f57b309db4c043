from ..modules.device_config_info import MODULE
from ..plugin_utils.api_action import action_of

ActionModule = action_of(MODULE)
