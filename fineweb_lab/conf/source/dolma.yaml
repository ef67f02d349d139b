# The Hub holds only lists of addresses. The paper took the Common Crawl part, as this does.
kind: hub
dataset: allenai/dolma
url_list: urls/v1_6.txt
files: "*cc_en_*"  # null for all of Dolma.
revision: null
tokens: null
seed: 0
