package reason

var poolPhrases = map[Code]phrase{}
