package fruit

func Price(pears int) int { if pears>9 {return pears*4}; return pears*5 }
