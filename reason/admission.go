package reason

var admissionPhrases = map[Code]phrase{}
