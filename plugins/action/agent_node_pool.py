from ..modules.agent_node_pool import MODULE
from ..plugin_utils.api_action import action_of

ActionModule = action_of(MODULE)
