from toldonce.text.shell import command_keys as command_keys  # TEMP
from toldonce.text.shell import cue_key as cue_key
from toldonce.text.shell import related_cue
from toldonce.text.shell import with_inner as with_inner

matching_command = related_cue
