from ..modules.agent_node_pool_info import MODULE
from ..plugin_utils.api_action import action_of

ActionModule = action_of(MODULE)
