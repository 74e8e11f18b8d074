from support.aws import cloud as cloud
